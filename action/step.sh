# setup-python's Linux builds look for libpython where a hosted runner keeps it, which is not so in a container.
# The variable is set for our steps alone, so the job's own Python is left as it is.
export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
exec "$PYTHON" "$GITHUB_ACTION_PATH/action/run.py" "$1"
