"""The linkage algorithms. `plan.py` chooses among them."""
