"""Binary trees as flat post-order arrays: reading, scheduling, running and drawing them."""
