"""`python -m bench.causes.run`: do findings name the true cause, on published ports and on unseen faults?"""
