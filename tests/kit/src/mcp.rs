//! Speaks MCP to `confabctl mcp` over its stdio, as an agent does.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::{Sandbox, claude::serial};

/// Dropping it closes the server's stdin, and waits for it to end.
pub struct Mcp {
    server: Child,
    replies: BufReader<ChildStdout>,
    /// Sent with each tool call.
    pub meta: Value,
}

impl Mcp {
    /// Starts the server in `dir`, and greets it as the client of this name.
    pub fn start(sandbox: &Sandbox, client: &str, dir: &Path) -> Self {
        Self::spawn(sandbox.program("confabctl").arg("mcp").current_dir(dir)).greet(client)
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(server.stdout.take().unwrap()), server, meta: json!({}) }
    }

    pub fn greet(mut self, client: &str) -> Self {
        let info = json!({ "name": client, "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info });
        assert_eq!(self.request("initialize", hello)["result"]["serverInfo"]["name"], "confab");
        self.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        self
    }

    /// Returns the whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({ "jsonrpc": "2.0", "id": serial(), "method": method, "params": params }));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the server replies")
    }

    /// Calls a tool, and returns its text or the text of its failure.
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let call = json!({ "name": tool, "arguments": arguments, "_meta": self.meta });
        let reply = self.request("tools/call", call);
        let text =
            reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
        if reply["result"]["isError"] == true { Err(text.into()) } else { Ok(text.into()) }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.try_call(tool, arguments).unwrap()
    }

    #[track_caller]
    pub fn log(&mut self, kind: &str, text: &str) {
        self.call(&format!("log_{kind}"), json!({ "text": text }));
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking(), "the server ended with {status}");
    }
}
