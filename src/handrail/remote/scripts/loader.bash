# This stays on one line, so that errors carry the script's own line numbers. A script cut short lacks its NUL and never runs.
IFS= read -rd '' _prelude && IFS= read -rd '' _script || exit 125; exec </dev/null; eval "$_prelude";
