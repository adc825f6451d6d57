"""How results look in a terminal. Each function returns something for Terminal.show."""
