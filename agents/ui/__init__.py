"""What people see: tables in the terminal, the card table, and replays."""
