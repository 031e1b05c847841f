package serve

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
)

const (
	serviceName = "inference.GRPCInferenceService"
	inferMethod = "ModelInfer"
	// A message has a prefix: 1 if it is compressed, and its length in 4 bytes.
	prefixSize = 5
	// headSize is enough of a message to tell its model, and to refuse it without reading the rest.
	headSize = 256
)

// grpcMethod answers a call.
type grpcMethod struct {
	// A probe needs no token and has a tiny request. It is answered however busy the server is.
	probe  bool
	answer func(ctx context.Context, c *call, message []byte) ([][]byte, error)
}

var grpcMethods = map[string]grpcMethod{
	"ServerLive": {true, func(_ context.Context, c *call, _ []byte) ([][]byte, error) {
		return [][]byte{oip.FlagProto(c.live())}, nil
	}},
	"ServerReady": {true, func(_ context.Context, c *call, _ []byte) ([][]byte, error) {
		return [][]byte{oip.FlagProto(c.ready())}, nil
	}},
	"ServerMetadata": {false, func(context.Context, *call, []byte) ([][]byte, error) {
		return [][]byte{serverMetadata().Proto()}, nil
	}},
	"ModelReady": {false, func(_ context.Context, c *call, message []byte) ([][]byte, error) {
		name, version, err := oip.ParseModelName(message)
		if err != nil {
			return nil, badRequest(err)
		}
		_, _, err = c.find(name, version)
		return [][]byte{oip.FlagProto(err == nil)}, nil
	}},
	"ModelMetadata": {false, func(_ context.Context, c *call, message []byte) ([][]byte, error) {
		name, version, err := oip.ParseModelName(message)
		if err != nil {
			return nil, badRequest(err)
		}
		metadata, err := c.modelMetadata(name, version)
		return [][]byte{metadata.Proto()}, err
	}},
	"RepositoryIndex": {false, grpcIndex},
	inferMethod: {false, func(ctx context.Context, c *call, message []byte) ([][]byte, error) {
		name, version, err := oip.ParseModelName(message)
		if err != nil {
			return nil, badRequest(err)
		}
		l, err := c.admitTensors(name, version)
		if err != nil {
			return nil, err
		}
		request, err := oip.ParseProto(message)
		if err != nil {
			return nil, badRequest(err)
		}
		return c.infer(ctx, l, request, (*oip.Response).Proto)
	}},
}

// received is a call with its message, or with the reason why that was not read.
type received struct {
	*call
	message []byte
	err     error
}

type receivedKey struct{}

// grpcHandler runs gRPC on net/http's HTTP/2. The transport of package grpc holds a whole message before anyone
// learns its size, so it could bound memory only by the number of calls. Here the message is read within the budget,
// as over HTTP, and reaches its method in the context, while package grpc is given an empty one.
func (s *Server) grpcHandler() http.Handler {
	service := grpc.ServiceDesc{ServiceName: serviceName, HandlerType: (*any)(nil)}
	for name := range grpcMethods {
		service.Methods = append(service.Methods, grpc.MethodDesc{
			MethodName: name,
			Handler: func(_ any, ctx context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return ctx.Value(receivedKey{}).(*received).answerGRPC(ctx, name)
			},
		})
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(partsCodec{}))
	server.RegisterService(&service, s)
	server.RegisterService(&healthService, s)

	rest := s.restHandler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Knative sends its HTTP probes to the one port that it routes.
		if r.URL.Path == livePath || r.URL.Path == readyPath {
			rest.ServeHTTP(w, r)
			return
		}
		if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			writeError(w, r, refuse(notFound, "this address answers gRPC: HTTP has its own, which --http sets"))
			return
		}
		in := &received{call: s.newCall("grpc", r)}
		defer in.end()
		if method, known := grpcMethods[strings.TrimPrefix(r.URL.Path, "/"+serviceName+"/")]; known {
			in.message, in.err = in.receive(r, method.probe)
		} else if strings.HasPrefix(r.URL.Path, "/"+healthService.ServiceName+"/") {
			in.message, in.err = in.receive(r, true)
		}
		// The timeout is left to the method, which can still answer after it.
		forward := r.Clone(context.WithValue(r.Context(), receivedKey{}, in))
		forward.Body = io.NopCloser(bytes.NewReader(make([]byte, prefixSize)))
		forward.Header.Del("Grpc-Encoding")
		w.Header().Set("Grpc-Accept-Encoding", "identity,deflate,gzip")
		server.ServeHTTP(w, forward)
	})
}

func (c *call) receive(r *http.Request, probe bool) (message []byte, err error) {
	if !probe {
		if err := c.authorize(r); err != nil {
			return nil, err
		}
		if err := c.lease.take(callBytes); err != nil {
			return nil, err
		}
	}
	var prefix [prefixSize]byte
	if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return nil, c.unreadable(err)
	}
	length, encoding := int64(binary.BigEndian.Uint32(prefix[1:])), ""
	if prefix[0] != 0 {
		encoding = r.Header.Get("Grpc-Encoding")
	}
	rest := &io.LimitedReader{R: r.Body, N: length}
	if probe {
		return c.readProbe(rest, encoding)
	}
	body := bufio.NewReaderSize(rest, headSize)
	if head, _ := body.Peek(headSize); encoding == "" && strings.HasSuffix(r.URL.Path, inferMethod) {
		// The message is cut short here, but clients put the model's name first.
		name, version, _ := oip.ParseModelName(head)
		if _, err := c.admit(name, version); errors.Is(err, queue.ErrFull) {
			return nil, err
		}
	}
	message, err = c.readBody(body, length, encoding)
	if err == nil && rest.N > 0 {
		err = c.unreadable(io.ErrUnexpectedEOF)
	}
	return message, err
}

func (in *received) answerGRPC(ctx context.Context, method string) (parts [][]byte, err error) {
	defer func() {
		if method == inferMethod {
			in.record(err)
		}
		if err != nil {
			err = statusOf(err)
		}
	}()
	defer catch(&err)
	if in.err != nil {
		return nil, in.err
	}
	ctx, cancel := context.WithDeadline(ctx, in.start.Add(in.config.Timeout))
	defer cancel()
	return grpcMethods[method].answer(ctx, in.call, in.message)
}

func statusOf(err error) error { return status.Error(outcomeOf(err).grpc, messageOf(err)) }

// partsCodec sends a message that package oip has encoded.
type partsCodec struct{}

func (partsCodec) Name() string { return "proto" }

func (partsCodec) Unmarshal(mem.BufferSlice, any) error { return nil }

func (partsCodec) Marshal(v any) (message mem.BufferSlice, err error) {
	for _, part := range v.([][]byte) {
		message = append(message, mem.SliceBuffer(part))
	}
	return message, nil
}
