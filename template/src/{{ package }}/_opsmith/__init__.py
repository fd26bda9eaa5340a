"""What every op shares. Only declarations/ differs between Opsmith repos."""
