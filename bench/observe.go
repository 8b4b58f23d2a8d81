package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// cpuTimes gives the seconds of CPU that the lab's processes have used, by role.
func (l *lab) cpuTimes() (map[string]float64, error) {
	seconds := map[string]float64{}
	for _, c := range append([]*child{{role: roleClient, pid: os.Getpid()}}, l.children...) {
		times, err := (&process.Process{Pid: int32(c.pid)}).Times()
		if err != nil {
			return nil, fmt.Errorf("CPU time of the %s: %w", c.role, err)
		}
		seconds[c.role] += times.User + times.System
	}
	return seconds, nil
}

// serverMegabytes is the server's resident memory.
func (l *lab) serverMegabytes() (float64, error) {
	for _, c := range l.children {
		if c.role == roleServer {
			memory, err := (&process.Process{Pid: int32(c.pid)}).MemoryInfo()
			if err != nil {
				return 0, err
			}
			return float64(memory.RSS) / 1e6, nil
		}
	}
	return 0, errors.New("no server is running")
}

// checkServerErrors fails if the Tenure server counted an error, which the SDK's retries would hide from the callers.
func (l *lab) checkServerErrors() error {
	if l.admin == "" {
		return nil
	}
	metrics, err := l.getAdmin("/metrics")
	if err != nil {
		return err
	}
	return countedErrors(string(metrics))
}

func countedErrors(metrics string) error {
	found := false
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "tenure_errors_total") || strings.HasPrefix(line, "tenure_redis_errors_total") {
			if line = strings.TrimSpace(line); !strings.HasSuffix(line, " 0") {
				return fmt.Errorf("the server counted errors: %s", line)
			}
			found = true
		}
	}
	if !found {
		return errors.New("the server's metrics have no count of errors")
	}
	return nil
}

// startProfiles profiles this process and any Tenure server, if -profile asks for it.
func (l *lab) startProfiles() (stop func() error, err error) {
	if l.profile == "" {
		return func() error { return nil }, nil
	}
	name := filepath.Join(l.profile, l.label)
	file, err := os.Create(name + ".client.pprof")
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	served := make(chan error, 1)
	go func() { served <- l.profileServer(name + ".server.pprof") }()
	return func() error {
		pprof.StopCPUProfile()
		return errors.Join(file.Close(), <-served)
	}, nil
}

func (l *lab) profileServer(path string) error {
	if l.admin == "" {
		return nil
	}
	// The server takes only whole seconds. It is idle for the excess, which adds no samples.
	profile, err := l.getAdmin(fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", math.Ceil(l.duration.Seconds())))
	if err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o644)
}

func (l *lab) getAdmin(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(l.ctx, http.MethodGet, "http://"+l.admin+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return body, err
}
