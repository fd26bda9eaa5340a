"""What every op shares. These files are the same in every Opsmith repo."""
