package rig

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
)

// frame is the least that a protocol lets the proxy forward, hold or lose.
type frame struct {
	data []byte
	// call pairs a request with its reply. It is zero for all other traffic.
	call int
	// body is the part of a request in which markers are sought.
	body []byte

	refused   bool // the command did not run, and the client will send it again
	queued    bool // the command waits in a transaction, for the reply to EXEC
	published bool // a pub/sub message
	settings  bool // an HTTP/2 server's settings
}

// codec splits one connection's traffic into frames. Each of its methods is
// called by one goroutine.
type codec interface {
	readRequest(*bufio.Reader) (frame, error)
	readReply(*bufio.Reader) (frame, error)
}

// sniff tells the protocol from the client's first bytes.
func sniff(r *bufio.Reader) codec {
	switch start, _ := r.Peek(3); {
	case bytes.HasPrefix(start, []byte("*")):
		return &respCodec{}
	case string(start) == http2Preface[:3]:
		return &http2Codec{tails: map[int][]byte{}}
	default:
		return opaqueCodec{}
	}
}

type opaqueCodec struct{}

func (c opaqueCodec) readRequest(r *bufio.Reader) (frame, error) { return c.readReply(r) }

func (opaqueCodec) readReply(r *bufio.Reader) (frame, error) {
	if _, err := r.Peek(1); err != nil {
		return frame{}, err
	}
	data, err := readMore(r, nil, r.Buffered())
	return frame{data: data}, err
}

// HTTP/2 framing, from RFC 9113.
const (
	http2Preface   = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	http2HeaderLen = 9
	http2Data      = 0
	http2Headers   = 1
	http2Settings  = 4
	http2EndStream = 1
	http2Ack       = 1

	http2MaxConcurrentStreams = 3
)

// maxMarker is the longest marker that is found when split between two frames.
const maxMarker = 1024

// http2Codec takes a stream for a call. A gRPC server sends a unary call's
// headers only once the handler has returned, so the first HEADERS or DATA on a
// stream are its answer, while pings, settings and window updates are not.
type http2Codec struct {
	started bool
	tails   map[int][]byte // the last bytes of each unfinished request
}

func (c *http2Codec) readRequest(r *bufio.Reader) (frame, error) {
	if !c.started {
		c.started = true
		data, err := readMore(r, nil, len(http2Preface))
		return frame{data: data}, err
	}
	data, kind, stream, err := readHTTP2(r)
	if err != nil || kind != http2Data {
		return frame{data: data}, err
	}
	body := slices.Concat(c.tails[stream], data[http2HeaderLen:])
	c.tails[stream] = body[max(0, len(body)-maxMarker):]
	if flags := data[4]; flags&http2EndStream != 0 {
		delete(c.tails, stream)
	}
	return frame{data: data, call: stream, body: body}, nil
}

func (*http2Codec) readReply(r *bufio.Reader) (frame, error) {
	data, kind, stream, err := readHTTP2(r)
	if kind != http2Headers && kind != http2Data {
		stream = 0
	}
	return frame{data: data, call: stream, settings: err == nil && kind == http2Settings && data[4]&http2Ack == 0}, err
}

// withMaxStreams adds a setting to a SETTINGS frame, where it overrides any earlier one.
func withMaxStreams(data []byte, n uint32) []byte {
	data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(data, http2MaxConcurrentStreams), n)
	binary.BigEndian.PutUint32(data, uint32(len(data)-http2HeaderLen)<<8|http2Settings)
	return data
}

func readHTTP2(r *bufio.Reader) (data []byte, kind byte, stream int, err error) {
	header, err := readMore(r, nil, http2HeaderLen)
	if err != nil {
		return nil, 0, 0, err
	}
	data, err = readMore(r, header, int(binary.BigEndian.Uint32(header)>>8))
	return data, header[3], int(binary.BigEndian.Uint32(header[5:]) &^ (1 << 31)), err
}

// respCodec pairs Redis's commands and replies by counting them. That stops
// once a connection subscribes, as replies then come unasked.
type respCodec struct {
	requests, replies int
	subscribed        atomic.Bool
}

func (c *respCodec) readRequest(r *bufio.Reader) (frame, error) {
	data, err := readRESP(r, nil)
	if err != nil {
		return frame{}, err
	}
	// A command starts with its length, its name's length and its name.
	if lines := bytes.SplitN(data, []byte("\r\n"), 4); len(lines) == 4 && bytes.EqualFold(lines[2], []byte("subscribe")) {
		c.subscribed.Store(true)
	}
	if c.subscribed.Load() {
		return frame{data: data}, nil
	}
	c.requests++
	return frame{data: data, call: c.requests, body: data}, nil
}

func (c *respCodec) readReply(r *bufio.Reader) (frame, error) {
	data, err := readRESP(r, nil)
	if err != nil {
		return frame{}, err
	}
	// A message is an array in RESP2 and a push in RESP3.
	if c.subscribed.Load() && startsWith(data[1:], "3\r\n$7\r\nmessage\r\n") {
		return frame{data: data, published: true}, nil
	}
	if startsWith(data, ">") {
		return frame{data: data}, nil
	}
	c.replies++
	return frame{
		data:    data,
		call:    c.replies,
		refused: startsWith(data, "-NOSCRIPT ", "-MOVED ", "-ASK ", "-TRYAGAIN "),
		queued:  startsWith(data, "+QUEUED\r\n"),
	}, nil
}

// readRESP appends one whole RESP2 or RESP3 value to data.
func readRESP(r *bufio.Reader, data []byte) ([]byte, error) {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	data = append(data, line...)
	size, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:]))) // Unused for simple values.
	switch line[0] {
	case '$', '=', '!':
		if size >= 0 {
			return readMore(r, data, size+len("\r\n"))
		}
	case '%':
		size *= 2
		fallthrough
	case '*', '~', '>':
		for ; size > 0 && err == nil; size-- {
			data, err = readRESP(r, data)
		}
	}
	return data, err
}

// readMore appends exactly n bytes to data.
func readMore(r io.Reader, data []byte, n int) ([]byte, error) {
	data = append(data, make([]byte, n)...)
	_, err := io.ReadFull(r, data[len(data)-n:])
	return data, err
}

func startsWith(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) })
}
