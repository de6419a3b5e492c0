"""What is known of each application lies in one file here. docs/applications.md explains their fields."""
