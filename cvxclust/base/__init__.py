"""What everything else stands on: errors, limits, checked inputs and linear algebra."""
