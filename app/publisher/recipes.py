"""Shell commands and server config that set up publishing on Linux, for /register and docs/publishing.md."""

FOLDER = "/var/www/shares"
FILE = "/var/lib/shares/network.toml"
COMMAND = "/opt/rssnetwork/bin/rssnetwork publish"

INSTALL = f"""\
apt-get install -y python3-venv
python3 -m venv /opt/rssnetwork
/opt/rssnetwork/bin/pip install --constraint constraints.txt .
useradd --system --user-group --home-dir /var/lib/shares shares
install -d -o shares -m 700 /var/lib/shares
install -d -o shares -m 755 {FOLDER}"""

DRY_RUN = f"runuser -u shares -- {COMMAND} --dry-run {FILE}"
RUN = f"runuser -u shares -- {COMMAND} {FILE}"

NGINX = f"""\
location = /.well-known/rssnetwork.json {{ root {FOLDER}; auth_basic off; }}
location = /server.json {{ root {FOLDER}; auth_basic off; }}
location ^~ /shares/ {{ root {FOLDER}; auth_basic off; }}"""

CADDY = f"""\
@shares path /.well-known/rssnetwork.json /server.json /shares/*
handle @shares {{
    root * {FOLDER}
    file_server
}}"""

# Only our own paths are deleted there, so the site's other files stay.
UPLOAD = (
    "rsync -a --delete -f '+ /.well-known/' -f '+ /.well-known/rssnetwork.json' -f '+ /server.json'"
    " -f '+ /shares/***' -f '- *' public/ me@host:site/"
)

CRON = f"echo '*/10 * * * * shares {COMMAND} {FILE}' > /etc/cron.d/shares"

SYSTEMD = f"""\
cat > /etc/systemd/system/shares.service <<END
[Service]
Type=oneshot
User=shares
ExecStart={COMMAND} {FILE}
END
cat > /etc/systemd/system/shares.timer <<END
[Timer]
OnCalendar=*:0/10
RandomizedDelaySec=120
[Install]
WantedBy=timers.target
END
systemctl enable --now shares.timer"""
