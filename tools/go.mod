module github.com/tenure-dev/tenure/tools

go 1.26.8

require (
	golang.org/x/tools v0.54.0
	google.golang.org/protobuf v1.36.12
)

require (
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
)
