package main

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
)

// machine is what the figures were measured on.
type machine struct {
	CPU      string            `json:"cpu"`
	Cores    int               `json:"cores"`
	MemoryGB float64           `json:"memory_gb"`
	System   string            `json:"system"`
	FsyncMS  float64           `json:"fsync_ms"`
	Versions map[string]string `json:"versions"`
}

var peerModules = map[string]string{
	"go.etcd.io/etcd/server/v3":        "etcd",
	"github.com/bsm/redislock":         "redislock",
	"github.com/go-redsync/redsync/v4": "redsync",
	"github.com/redis/rueidis":         "rueidis",
	"github.com/redis/go-redis/v9":     "go-redis",
	"google.golang.org/grpc":           "grpc-go",
}

func describeMachine(o options) (machine, error) {
	cpus, cpuErr := cpu.Info()
	memory, memoryErr := mem.VirtualMemory()
	fsync, fsyncErr := timeFsync(o.scratch)
	versions, versionsErr := findVersions(o)
	if err := errors.Join(cpuErr, memoryErr, fsyncErr, versionsErr); err != nil {
		return machine{}, err
	}
	return machine{
		CPU: cpus[0].ModelName, Cores: runtime.NumCPU(), MemoryGB: float64(memory.Total) / 1e9,
		System: runtime.GOOS + "/" + runtime.GOARCH, FsyncMS: fsync, Versions: versions,
	}, nil
}

// timeFsync is the median of a small append and its sync, which is what the durable rows wait for.
func timeFsync(folder string) (float64, error) {
	file, err := os.CreateTemp(folder, "bench-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	times := make([]float64, 51)
	for i := range times {
		began := time.Now()
		_, err := file.Write(make([]byte, 4096))
		if err := errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		times[i] = millis(time.Since(began))
	}
	return median(times), nil
}

func findVersions(o options) (map[string]string, error) {
	tenure, err := buildinfo.ReadFile(o.tenure)
	if err != nil {
		return nil, fmt.Errorf("-tenure: %w", err)
	}
	banner, err := exec.Command(o.redis, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("-redis: %w", err)
	}
	var store, storeVersion string
	if _, err := fmt.Sscanf(string(banner), "%s server v=%s", &store, &storeVersion); err != nil {
		return nil, fmt.Errorf("-redis: %q is not the version of a Redis", banner)
	}
	versions := map[string]string{"Tenure": tenure.Main.Version, store: storeVersion, "Go": strings.TrimPrefix(runtime.Version(), "go")}
	if self, ok := debug.ReadBuildInfo(); ok {
		for _, module := range self.Deps {
			if name := peerModules[module.Path]; name != "" {
				versions[name] = module.Version
			}
		}
	}
	return versions, nil
}

func (m machine) markdown() string {
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(m.Versions)) {
		versions = append(versions, name+" "+m.Versions[name])
	}
	return fmt.Sprintf("- Machine: %s, %d cores, %.0f GB, %s. An append and its fsync take %s ms.\n- Versions: %s.\n",
		m.CPU, m.Cores, m.MemoryGB, m.System, number(m.FsyncMS), strings.Join(versions, ", "))
}
