# This calls the function `launch`, and takes its exit code 0 for true only if the script also printed $name on stderr.
{ said=$({ { launch 3>&-; printf :%d $? >&2; } | cat >&3; } 2>&1 | tail -c 65536); } 3>&1
code=${said##*:} said=${said%:*}
case $code:$said in
0:*"$name"*) said=${said%"$name"*}${said##*"$name"} ;;
0:* | :* ) code=255 said="$said$cut_short" ;;
esac
printf %s "$said" >&2; exit "$code"
