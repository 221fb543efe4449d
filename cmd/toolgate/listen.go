package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/app"
)

// listen opens the address of --http.
func (s *serveOptions) listen() (*app.HTTPOptions, error) {
	host, port, err := net.SplitHostPort(s.address)
	if err != nil {
		host, port = "", s.address
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	options := &app.HTTPOptions{Listener: listener, Team: s.team, NoAuth: s.noAuth, Hosts: append(s.hosts, host), Origins: s.origins, Tell: tell}
	if s.tlsCert == "" {
		return options, nil
	}
	options.TLS = true
	options.Listener, err = withTLS(listener, s.tlsCert, s.tlsKey)
	if err != nil {
		listener.Close()
		return nil, err
	}
	return options, nil
}

// withTLS serves the certificate in the files. It reads them again at most once a minute, so that a renewed one needs no restart.
func withTLS(listener net.Listener, certFile, keyFile string) (net.Listener, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			current.Store(&certificate)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	renewal := rate.Sometimes{Interval: time.Minute}
	return tls.NewListener(listener, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			renewal.Do(func() { _ = load() }) // halfway through a renewal the old one holds
			return current.Load(), nil
		},
	}), nil
}
