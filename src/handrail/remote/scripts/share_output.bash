# Opening /dev/stdout or /dev/stderr takes permission on the pipes behind them, which belong to the login.
[ -p /proc/$$/fd/1 ] && [ -p /proc/$$/fd/2 ] && chmod o+w /proc/$$/fd/[12];
