package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// credentials secure each new connection with what the files hold at that moment.
func (c TLSConfig) credentials(f *files) (credentials.TransportCredentials, error) {
	if c == (TLSConfig{}) {
		return insecure.NewCredentials(), nil
	}
	if c.CertFile == "" || c.KeyFile == "" {
		return nil, errors.New("TLS for callers needs both --tls-cert and --tls-key")
	}
	certificate, err := watchCertificate(f, "TLS certificate", c.CertFile, c.KeyFile)
	if err != nil {
		return nil, err
	}
	var authorities atomic.Pointer[x509.CertPool]
	clientAuth := tls.NoClientCert
	if c.ClientCAFile != "" {
		clientAuth = tls.RequireAndVerifyClientCert
		if err := f.add("client authorities", setAuthorities(&authorities), c.ClientCAFile); err != nil {
			return nil, err
		}
	}
	return credentials.NewTLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			Certificates: []tls.Certificate{*certificate.Load()},
			ClientAuth:   clientAuth,
			ClientCAs:    authorities.Load(),
			// Each connection shows its certificate to the present authorities.
			SessionTicketsDisabled: true,
		}, nil
	}}), nil
}

func watchCertificate(f *files, what, certFile, keyFile string) (*atomic.Pointer[tls.Certificate], error) {
	var current atomic.Pointer[tls.Certificate]
	return &current, f.add(what, func(texts [][]byte) error {
		certificate, err := tls.X509KeyPair(texts[0], texts[1])
		if err == nil {
			current.Store(&certificate)
		}
		return err
	}, certFile, keyFile)
}

func setAuthorities(current *atomic.Pointer[x509.CertPool]) func([][]byte) error {
	return func(texts [][]byte) error {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(texts[0]) {
			return errors.New("it holds no certificate in PEM form")
		}
		current.Store(pool)
		return nil
	}
}
