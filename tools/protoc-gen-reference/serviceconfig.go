package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
)

const serviceConfigFormat = `{
  "loadBalancingConfig": [{ "round_robin": {} }],
  "healthCheckConfig": { "serviceName": "" },
  "methodConfig": [
    {
      "name": [
        %s
      ],
      "retryPolicy": {
        "maxAttempts": 5,
        "initialBackoff": "0.2s",
        "maxBackoff": "2s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"]
      }
    }
  ]
}`

// serviceConfig returns the gRPC service config for plain stubs. gRPC cannot see whether a request has a request_id, so
// the config retries only the RPCs that are safe without one.
func serviceConfig(services []*protogen.Service, declared map[*protogen.Method]options) string {
	var retried []string
	for _, service := range services {
		for _, method := range service.Methods {
			if declared[method]["retry"] == "RETRY_SAFE" {
				retried = append(retried, fmt.Sprintf(`{ "service": %q, "method": %q }`, service.Desc.FullName(), method.Desc.Name()))
			}
		}
	}
	return fmt.Sprintf(serviceConfigFormat, strings.Join(retried, ",\n        "))
}
