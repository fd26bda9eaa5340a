"""The tests that every op gets. These files are the same in every Opsmith repo."""
