package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
)

var protocols = []string{"http", "grpc"}

// server is a process of ortgo serve.
type server struct {
	*exec.Cmd
	addresses map[string]string
}

// startServer returns once the model is ready. Addresses are by protocol, and free ports are taken for those that are missing.
func startServer(w *workload, addresses map[string]string) (*server, error) {
	args := []string{"serve", w.model, "--name", modelName, "--log-format", "json", "--threads", strconv.Itoa(*threads)}
	for _, protocol := range protocols {
		args = append(args, "--"+protocol, "0")
		if address, ok := addresses[protocol]; ok {
			args[len(args)-1] = address
		}
	}
	s := &server{exec.Command(*ortgo, append(args, w.serveFlags...)...), map[string]string{}}
	stderr, err := s.StderrPipe()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, err
	}
	for log := bufio.NewScanner(stderr); log.Scan(); {
		var entry struct{ Level, Message, Protocol, Address string }
		if json.Unmarshal(log.Bytes(), &entry) != nil || entry.Level != "info" {
			fmt.Fprintln(os.Stderr, log.Text())
		}
		switch entry.Message {
		case "listening":
			s.addresses[entry.Protocol] = entry.Address
		case "ready":
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return s, nil
		}
	}
	return nil, errors.Join(errors.New("the server did not start"), s.Wait())
}

func stop(process *exec.Cmd) error {
	return errors.Join(process.Process.Signal(syscall.SIGTERM), process.Wait())
}

func connect(protocol, address string) (servetest.Client, error) {
	if protocol == "http" {
		return servetest.HTTP{Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 12}}, URL: "http://" + address}, nil
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	return servetest.GRPC{Conn: conn}, err
}

var peakPattern = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB is the most memory that the server has had resident, or 0 if this is not Linux.
func (s *server) peakMiB() (peak int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	if match := peakPattern.FindSubmatch(status); match != nil {
		peak, _ = strconv.Atoi(string(match[1]))
	}
	return peak >> 10
}
