"""A backend translates a profile into the kernel's restrictions. Each file but `backend.py` holds one."""
