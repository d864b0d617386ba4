"""The inside of the window: the input fields, the tabs, and opening things in them."""
