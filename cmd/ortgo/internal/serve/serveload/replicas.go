package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// nginxConfig lacks non_idempotent, so nginx tries the other replica only for a request that it has not sent.
const nginxConfig = `daemon off;
pid nginx.pid;
error_log error.log;
events {}
http {
  access_log off;
  client_max_body_size 0;
  client_body_buffer_size 16m;
  proxy_max_temp_file_size 0;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  upstream ortgo { server %s max_fails=0; server %s max_fails=0; keepalive 32; }
  server { listen %s %s; location / { %s; } }
}`

// directives are those of nginx for listening and for passing on.
var directives = map[string][2]string{
	"http": {"", `proxy_pass http://ortgo; proxy_http_version 1.1; proxy_set_header Connection ""`},
	"grpc": {"http2", "grpc_pass grpc://ortgo"},
}

// replicas stops and restarts two servers in turn, behind nginx and under load.
func replicas(w *workload) (err error) {
	var pair [2]*server
	for i := range pair {
		pair[i], err = startServer(w, nil)
		if err != nil {
			return err
		}
		defer func() { _ = pair[i].Process.Kill() }()
	}
	for _, protocol := range protocols {
		err = errors.Join(err, restartBehindNginx(w, protocol, &pair))
	}
	return err
}

func restartBehindNginx(w *workload, protocol string, pair *[2]*server) (err error) {
	folder, err := os.MkdirTemp("", "serveload")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	nginx, address, err := startNginx(folder, protocol, pair)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop(nginx)) }()
	client, err := connect(protocol, address)
	if err != nil {
		return err
	}

	ctx, finish := context.WithCancel(context.Background())
	go func() {
		defer finish()
		for round := 0; round < *rounds && err == nil; round++ {
			time.Sleep(*duration)
			err = restart(w, &pair[round%2])
		}
	}()
	var t tally
	t.closedLoop(ctx, w, client)
	fmt.Printf("%s: %d stops; %d answered, %d refused, %d refused by a replica that was starting, %d lost or wrong\n",
		protocol, *rounds, len(t.answered), len(t.refused), t.early, len(t.faults))
	return errors.Join(err, t.fault())
}

func restart(w *workload, s **server) error {
	if err := stop((*s).Cmd); err != nil {
		return err
	}
	next, err := startServer(w, (*s).addresses)
	if err == nil {
		*s = next
	}
	return err
}

func startNginx(folder, protocol string, pair *[2]*server) (nginx *exec.Cmd, address string, err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	address = free.Addr().String()
	config := fmt.Appendf(nil, nginxConfig, pair[0].addresses[protocol], pair[1].addresses[protocol], address, directives[protocol][0], directives[protocol][1])
	if err := errors.Join(free.Close(), os.WriteFile(filepath.Join(folder, "nginx.conf"), config, 0o600)); err != nil {
		return nil, "", err
	}
	nginx = exec.Command("nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log")
	nginx.Stderr = os.Stderr
	if err := nginx.Start(); err != nil {
		return nil, "", err
	}
	for range 100 {
		time.Sleep(50 * time.Millisecond)
		if conn, err := net.Dial("tcp", address); err == nil {
			return nginx, address, conn.Close()
		}
	}
	return nil, "", errors.Join(errors.New("nginx does not listen"), stop(nginx))
}
