package server

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/internal/engine"
)

func (c RedisConfig) settings() doctor.Settings {
	return doctor.Settings{MinReplicas: c.MinReplicas, AllowEviction: c.AllowEviction}
}

// watch gives a configuration whose client certificate and password follow their files.
func (c RedisConfig) watch(f *files) (engine.Config, error) {
	config := engine.Config{
		URL: c.URL, MinReplicas: *cmp.Or(c.MinReplicas, new(0)), Timeout: c.Timeout, Logger: f.log,
	}
	hasTLS := c.CAFile != "" || c.CertFile != "" || c.KeyFile != ""
	if c.URL == "" && (hasTLS || c.PasswordFile != "") {
		return config, errors.New("a password or TLS file for Redis needs --redis")
	}
	var tlsErr, passwordErr error
	if hasTLS {
		config.TLS, tlsErr = c.watchTLS(f)
	}
	if c.PasswordFile != "" {
		config.Password, passwordErr = watchPassword(f, c.PasswordFile)
	}
	return config, errors.Join(tlsErr, passwordErr)
}

func (c RedisConfig) watchTLS(f *files) (func(*tls.Config), error) {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, errors.New("a client certificate for Redis needs both --redis-cert and --redis-key")
	}
	var authorities atomic.Pointer[x509.CertPool]
	if c.CAFile != "" {
		// These do not reload: a TLS client has no hook for its roots, short of verifying peers by itself.
		if err := new(files).add("Redis authorities", setAuthorities(&authorities), c.CAFile); err != nil {
			return nil, err
		}
	}
	if c.CertFile == "" {
		return func(config *tls.Config) { config.RootCAs = authorities.Load() }, nil
	}
	certificate, err := watchCertificate(f, "Redis client certificate", c.CertFile, c.KeyFile)
	return func(config *tls.Config) {
		config.RootCAs = authorities.Load()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate.Load(), nil }
	}, err
}

func watchPassword(f *files, path string) (func() string, error) {
	var current atomic.Pointer[string]
	return func() string { return *current.Load() }, f.add("Redis password", func(texts [][]byte) error {
		password := strings.TrimSpace(string(texts[0]))
		if password == "" || strings.ContainsAny(password, "\r\n") {
			return errors.New("it must hold the password on one line, and nothing else")
		}
		current.Store(&password)
		return nil
	}, path)
}
