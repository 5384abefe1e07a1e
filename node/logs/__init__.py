"""Reading the lines that V8's --trace flags print."""
