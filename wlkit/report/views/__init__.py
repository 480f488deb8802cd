"""Convert result records to blocks, with one module per command."""
