"""What the workflow calls: the plan of cached steps, and one function for each rule."""
