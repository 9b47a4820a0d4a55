package transport

import (
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
)

// certificates are those that a server presents.
type certificates struct {
	// first is for the other nodes, which go by the digest that this one registered at its
	// start, and look at no date. So a renewal never makes the node seem to be another.
	first   *tls.Certificate
	current atomic.Pointer[tls.Certificate]
}

func (c *certificates) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if slices.Contains(hello.SupportedProtos, nodes.PeerProtocol) {
		return c.first, nil
	}
	return c.current.Load(), nil
}

// LoadCertificate reads a certificate chain and its key. It returns nil for a config without TLS.
func LoadCertificate(files *config.TLS) (*tls.Certificate, error) {
	if files == nil {
		return nil, nil //nolint:nilnil // having none is no error
	}
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot use the TLS certificate and key: %w", err)
	}
	return &certificate, nil
}

// Present has new connections get another certificate. Those that are open go on.
func (s *Server) Present(certificate *tls.Certificate) { s.certificates.current.Store(certificate) }

// Certificate returns the one that the server presents to other nodes, in DER, if it uses TLS.
func (s *Server) Certificate() []byte {
	if s.certificates.first == nil {
		return nil
	}
	return s.certificates.first.Certificate[0]
}
