"""Terminal output, figures and files. The only home of matplotlib."""
