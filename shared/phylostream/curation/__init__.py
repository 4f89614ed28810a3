"""What is corrected, set aside, expired and recomputed. This is the policy; the SQL is in `store`."""
