"""Third: each clause is put into spoken words."""
