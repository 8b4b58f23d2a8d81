package engine

import (
	"net"
	"slices"
	"strconv"
	"strings"
)

// clusterTable is one node's answer to CLUSTER NODES.
type clusterTable []clusterNode

type clusterNode struct {
	id, address string
	flags       []string
	primaryID   string // empty unless it is a replica
	epoch       int64  // rises when it takes over slots
	ownsSlots   bool
}

// parseClusterNodes reads lines whose fields are: id, address@bus, flags, primary's id, two times, epoch, link, slots.
func parseClusterNodes(reply any) (table clusterTable) {
	text, _ := reply.(string)
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			continue
		}
		n := clusterNode{id: fields[0], flags: strings.Split(fields[2], ","), primaryID: strings.TrimPrefix(fields[3], "-")}
		n.address, _, _ = strings.Cut(fields[1], "@")
		if colon := strings.LastIndex(n.address, ":"); colon >= 0 {
			n.address = net.JoinHostPort(n.address[:colon], n.address[colon+1:]) // Redis gives IPv6 without brackets.
		}
		n.epoch, _ = strconv.ParseInt(fields[6], 10, 64)
		n.ownsSlots = len(fields) > 8 && fields[8][0] != '[' // A slot in brackets is only being moved.
		table = append(table, n)
	}
	return table
}

func (n clusterNode) suspected() bool {
	return slices.Contains(n.flags, "fail") || slices.Contains(n.flags, "fail?")
}

func (t clusterTable) find(id string) (clusterNode, bool) {
	return t.first(func(n clusterNode) bool { return n.id == id })
}

// self is the node that gave the table.
func (t clusterTable) self() (clusterNode, bool) {
	return t.first(func(n clusterNode) bool { return slices.Contains(n.flags, "myself") })
}

func (t clusterTable) first(match func(clusterNode) bool) (clusterNode, bool) {
	if i := slices.IndexFunc(t, match); i >= 0 {
		return t[i], true
	}
	return clusterNode{}, false
}
