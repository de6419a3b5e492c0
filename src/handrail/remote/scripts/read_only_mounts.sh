while read -r _ target type options _; do
    case $type:$options in tmpfs:* | ramfs:* | cgroup*) ;; *:ro | *:ro,*) echo "$target" ;; esac
done </proc/mounts
