"""nginx as a sign-in proxy: it ends TLS, asks for a password, and names the user to a monitor under a path."""

import shutil
import subprocess
from pathlib import Path

from tests.servers.processes import CannotStartError, Program, free_port, is_listening

USER, PASSWORD = "night-desk", "a password"
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path cgi; uwsgi_temp_path wsgi; scgi_temp_path scgi;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate certificate.pem; ssl_certificate_key key.pem;
    client_max_body_size 50m;
    location /desk/ {{
      auth_basic desk; auth_basic_user_file users;
      proxy_set_header Authorization "Bearer {token}";
      proxy_set_header X-Forwarded-User $remote_user;
      proxy_pass {monitor}/;
    }}
  }}
}}
"""


class SignInProxy(Program):
    def __init__(self, folder: Path, monitor_url: str, token: str) -> None:
        if not (found := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
            raise CannotStartError("nginx is not installed (on Debian: apt-get install nginx-light)")
        self._port = free_port()
        self.url = f"https://127.0.0.1:{self._port}/desk/"
        (folder / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
        (folder / "nginx.conf").write_text(CONFIGURATION.format(port=self._port, token=token, monitor=monitor_url))
        certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=desk -keyout key.pem -out certificate.pem"
        subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
        super().__init__([found, "-e", "stderr", "-p", folder, "-c", "nginx.conf"], folder / "nginx.log")

    def start(self) -> None:
        super().start()
        self.wait_until(lambda: is_listening(self._port))
