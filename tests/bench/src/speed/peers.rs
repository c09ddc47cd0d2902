//! The proxies that pleat is measured against.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use crate::process::Server;

/// A plain relay: one worker, the request buffered in memory, the response not.
pub async fn nginx(upstream: SocketAddr) -> anyhow::Result<Server> {
    Server::start(|home, address| {
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr;
             events {{ worker_connections 8192; }}
             http {{
                 access_log off; keepalive_requests 1000000; keepalive_timeout 600s;
                 client_max_body_size 128m; client_body_buffer_size 128m;
                 client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
                 upstream model {{ server {upstream}; keepalive 64; keepalive_requests 1000000; }}
                 server {{
                     listen {address} backlog=4096;
                     location / {{
                         proxy_pass http://model; proxy_http_version 1.1;
                         proxy_set_header Connection \"\"; proxy_buffering off;
                     }}
                 }}
             }}"
        );
        fs::write(home.join("nginx.conf"), config)?;
        let mut command = Command::new("nginx");
        // Debian keeps it where an ordinary user's PATH does not look.
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH")?));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home);
        Ok(command)
    })
    .await
}

pub async fn litellm(program: &Path, upstream: SocketAddr) -> anyhow::Result<Server> {
    Server::start(|home, address| {
        let model = format!(
            "{{model: anthropic/claude-sim, api_key: made-up, api_base: 'http://{upstream}'}}"
        );
        fs::write(
            home.join("config.yaml"),
            format!("model_list: [{{model_name: claude-sim, litellm_params: {model}}}]"),
        )?;
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", home)
            .env("LITELLM_MASTER_KEY", super::conversation::KEY)
            .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
            .current_dir(home);
        command.args([
            "--config",
            "config.yaml",
            "--host",
            "127.0.0.1",
            "--port",
            &address.port().to_string(),
        ]);
        Ok(command)
    })
    .await
}
