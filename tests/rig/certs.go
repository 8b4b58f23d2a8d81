package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Cert is a certificate and its key, as PEM files and loaded.
type Cert struct {
	CertFile, KeyFile string
	TLS               tls.Certificate
}

// CA is a certificate authority that lasts for one test.
type CA struct {
	// CertFile is the PEM file for peers to trust.
	CertFile string

	t    testing.TB
	root tls.Certificate
}

// NewCA makes an authority that no other trusts.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t}
	root := ca.issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Test CA " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	ca.CertFile, ca.root = root.CertFile, root.TLS
	return ca
}

// Server issues a new server certificate for localhost and its addresses.
func (ca *CA) Server() Cert {
	ca.t.Helper()
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// Client issues a new client certificate with the given common name.
func (ca *CA) Client(name string) Cert {
	ca.t.Helper()
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// ClientConfig trusts only this authority, and offers the given certificates.
func (ca *CA) ClientConfig(certs ...Cert) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(ca.root.Leaf)
	for _, cert := range certs {
		config.Certificates = append(config.Certificates, cert.TLS)
	}
	return config
}

// issue signs template with the root's key, or with its own if it is the root.
func (ca *CA) issue(template *x509.Certificate) Cert {
	t := ca.t
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := ca.root.Leaf, ca.root.PrivateKey
	if template.IsCA {
		parent, signer = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	dir := t.TempDir()
	cert := Cert{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	require.NoError(t, os.WriteFile(cert.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(t, os.WriteFile(cert.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	cert.TLS, err = tls.LoadX509KeyPair(cert.CertFile, cert.KeyFile)
	require.NoError(t, err)
	return cert
}
