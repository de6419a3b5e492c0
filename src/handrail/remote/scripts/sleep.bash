# Nothing happens in a rehearsal while a script waits, so `sleep` does not wait, and it ends a loop that keeps waiting.
echo >>"$_SHIMS/.sleeps"; [ "$(wc -l <"$_SHIMS/.sleeps")" -lt 40 ] && exit
echo "it waits for something that only the real host can do" >&2; exit 1
