// Package client is the sq command's connection to a gateway. Other programs should
// use the generated client in api/submitqueue/v1, since this one may change.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// DefaultServer is where a server listens unless told otherwise.
const DefaultServer = "127.0.0.1:7070"

// connectTimeout bounds the wait for an address that neither answers nor refuses.
const connectTimeout = 4 * time.Second

// Config says how to reach a gateway.
type Config struct {
	// Server is host:port, or an http or https URL.
	Server string
	Token  string
	// CACert names a PEM file of roots to trust beside the system's.
	CACert string
}

// A Client calls a gateway. Pass its errors through [Client.Translate].
type Client struct {
	pb.GatewayClient
	// Stovepipe and People are answered by a gateway too.
	Stovepipe pb.StovepipeClient
	People    pb.PeopleClient
	Config    pb.ConfigClient
	conn      *grpc.ClientConn
	server    string
}

// New returns a client that connects at its first call.
func New(config Config) (*Client, error) {
	address, secure, err := parseServer(config.Server)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if secure {
		roots, err := trustedRoots(config.CACert)
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(&tls.Config{RootCAs: roots})
	}
	token := strings.TrimSpace(config.Token)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("SQ_TOKEN holds a character that no token has")
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(bearer(token)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		// Otherwise a wait would outlive a server whose machine has vanished.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: connectTimeout,
		}),
	)
	if err != nil {
		return nil, err
	}
	return &Client{GatewayClient: pb.NewGatewayClient(conn), Stovepipe: pb.NewStovepipeClient(conn), People: pb.NewPeopleClient(conn), Config: pb.NewConfigClient(conn), conn: conn, server: config.Server}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Origin returns the scheme, host and port of a server's address, the same however it was written.
func Origin(server string) (string, error) {
	address, secure, err := parseServer(server)
	if secure {
		return "https://" + strings.ToLower(address), err
	}
	return "http://" + strings.ToLower(address), err
}

func parseServer(server string) (address string, secure bool, err error) {
	if strings.Contains(server, "@") {
		return "", false, errors.New("the server's address may not hold a user or a password; set SQ_TOKEN instead")
	}
	location, ports := server, map[string]string{"http": "80", "https": "443"}
	if !strings.Contains(server, "://") {
		location, ports["http"] = "http://"+server, "7070"
	}
	u, err := url.Parse(location)
	if err != nil || ports[u.Scheme] == "" || u.Host == "" || u.RequestURI() != "/" {
		return "", false, fmt.Errorf("%q is not a server's address; give host:port, http://host:port or https://host:port", server)
	}
	return net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), ports[u.Scheme])), u.Scheme == "https", nil
}

func trustedRoots(extra string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if extra == "" {
		return roots, nil
	}
	pem, err := os.ReadFile(extra)
	if err != nil {
		return nil, fmt.Errorf("SQ_CA_CERT: %w", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("SQ_CA_CERT: %s holds no PEM certificate", extra)
	}
	return roots, nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// A server may ask for tokens and leave TLS to the network around it.
func (bearer) RequireTransportSecurity() bool { return false }
