"""What the microscope saved and what the user typed."""
