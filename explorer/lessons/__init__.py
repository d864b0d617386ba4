"""Lessons: their files, reading and writing one in the window, and printing one."""
