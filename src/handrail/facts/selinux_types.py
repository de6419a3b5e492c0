"""These tables say what SELinux's targeted policy calls the ports, files and booleans of common services."""

# For each domain: the type of the ports that it may bind, and of the files that it may read and may write.
TYPES = {
    "httpd_t": ("http_port_t", "httpd_sys_content_t", "httpd_sys_rw_content_t"),
    "haproxy_t": ("http_port_t", "etc_t", "haproxy_var_lib_t"),
    "postgresql_t": ("postgresql_port_t", "postgresql_db_t", "postgresql_db_t"),
    "mysqld_t": ("mysqld_port_t", "mysqld_db_t", "mysqld_db_t"),
    "redis_t": ("redis_port_t", "redis_var_lib_t", "redis_var_lib_t"),
    "named_t": ("dns_port_t", "named_zone_t", "named_cache_t"),
    "sshd_t": ("ssh_port_t", "ssh_home_t", ""),
    "smbd_t": ("smbd_port_t", "samba_share_t", "samba_share_t"),
    "squid_t": ("squid_port_t", "squid_conf_t", "squid_cache_t"),
    "syslogd_t": ("syslogd_port_t", "syslog_conf_t", "var_log_t"),
    "postfix_master_t": ("smtp_port_t", "postfix_etc_t", "postfix_spool_t"),
    "container_t": ("", "container_file_t", "container_file_t"),
}
# Each pattern is for "DOMAIN TYPE PERMISSIONS". The narrowest boolean comes first.
BOOLEANS = {
    r"httpd_t (postgresql|mysqld|mssql|oracle)_port_t name_connect": "httpd_can_network_connect_db",
    r"httpd_t memcache_port_t name_connect": "httpd_can_network_memcache",
    r"httpd_t smtp_port_t name_connect": "httpd_can_sendmail",
    r"httpd_t ldap_port_t name_connect": "httpd_can_connect_ldap",
    r"httpd_t (http|http_cache|squid)_port_t name_connect": "httpd_can_network_relay",
    r"httpd_t \w+ name_connect": "httpd_can_network_connect",
    r"httpd_t nfs_t ": "httpd_use_nfs",
    r"httpd_t cifs_t ": "httpd_use_cifs",
    r"httpd_t httpd_t execmem": "httpd_execmem",
    r"httpd_t httpd_t setrlimit": "httpd_setrlimit",
    r"haproxy_t \w+ name_connect": "haproxy_connect_any",
    r"named_t named_zone_t .*(write|add_name|create)": "named_write_master_zones",
    r"sshd_t nfs_t ": "use_nfs_home_dirs",
    r"container_t nfs_t ": "virt_use_nfs",
}
