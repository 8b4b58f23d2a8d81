version: "2"

run:
  relative-path-mode: gomod
  allow-parallel-runners: true
  build-tags:
    - install

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - revive
    - unconvert
    - unparam

  settings:
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|F|TB)\.Skip(f|Now)?$
          msg: use rig.Skip, which make test reports and CI refuses

    # Imports go one way: SDK, server, primitive, store. Tests are exempt.
    depguard:
      rules:
        # Generated code needs nothing of this module.
        proto:
          list-mode: lax
          files:
            - "${base-path}/proto/**"
            - "!$test"
          allow:
            - github.com/tenure-dev/tenure/proto
          deny:
            - pkg: github.com/tenure-dev/tenure
              desc: proto imports nothing else from this module
        # Whatever the SDK imports, its users compile in.
        client:
          list-mode: strict
          files:
            - "${base-path}/client/**"
            - "!$test"
          allow:
            - $gostd
            - google.golang.org/grpc
            - google.golang.org/protobuf
            - google.golang.org/genproto/googleapis/rpc/errdetails
            - github.com/tenure-dev/tenure/proto
            - github.com/tenure-dev/tenure/client
        # The store is the bottom layer.
        store:
          list-mode: lax
          files:
            - "${base-path}/internal/store/**"
            - "!$test"
          deny:
            - pkg: github.com/tenure-dev/tenure
              desc: the store imports nothing from this module
            - pkg: google.golang.org/grpc
              desc: only the server and the SDK know gRPC
        # Primitives know nothing of gRPC or of each other.
        primitives:
          list-mode: lax
          files:
            - "${base-path}/lockmgr/**"
            - "${base-path}/idempotency/**"
            - "${base-path}/session/**"
            - "${base-path}/tokens/**"
            - "${base-path}/recipes/**"
            - "!$test"
          allow:
            - github.com/tenure-dev/tenure/internal/store
          deny:
            - pkg: github.com/tenure-dev/tenure
              desc: a primitive imports only internal/store from this module
            - pkg: google.golang.org/grpc
              desc: only the server and the SDK know gRPC
        # The server joins the wire to the primitives.
        server:
          list-mode: lax
          files:
            - "${base-path}/server/**"
            - "!$test"
          allow:
            - github.com/tenure-dev/tenure/proto
            - github.com/tenure-dev/tenure/lockmgr
            - github.com/tenure-dev/tenure/idempotency
            - github.com/tenure-dev/tenure/session
            - github.com/tenure-dev/tenure/tokens
            - github.com/tenure-dev/tenure/recipes
            - github.com/tenure-dev/tenure/internal/store
          deny:
            - pkg: github.com/tenure-dev/tenure
              desc: the server imports only proto, the primitives and the store from this module
        # The command and the test helper use what outside programs can.
        entry-points:
          list-mode: lax
          files:
            - "${base-path}/cmd/**"
            - "${base-path}/servertest/**"
            - "!$test"
          allow:
            - github.com/tenure-dev/tenure/server$
            - github.com/tenure-dev/tenure/client
          deny:
            - pkg: github.com/tenure-dev/tenure
              desc: only server and client may be imported from this module
        # The tests of every package import the rig.
        rig:
          list-mode: lax
          files:
            - "${base-path}/tests/rig/**"
            - "!$test"
          deny:
            - pkg: github.com/tenure-dev/tenure
              desc: the rig imports nothing from this module

  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/tenure-dev/tenure
