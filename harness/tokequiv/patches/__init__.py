"""Known changes to the reference, and the reference run with them. Excuses and explanations share them."""
