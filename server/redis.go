package server

import (
	"log/slog"

	"github.com/tenure-dev/tenure/internal/store"
)

// storeConfig reads the files that c names. Those that can change while a server runs are added to files.
func (c RedisConfig) storeConfig(log *slog.Logger) (store.Config, error) {
	return store.Config{
		URL: c.URL, MinReplicas: c.MinReplicas, AllowEviction: c.AllowEviction, Timeout: c.Timeout, Logger: log,
	}, nil
}
