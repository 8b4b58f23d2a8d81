package worst

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	maxFlags   = 1000
	maxSources = 16
	lastUser   = 1<<26 - 1
)

func setFlag(i int) proto.Message {
	return &pb.SetFlagRequest{Name: long(i % maxFlags), BasisPoints: int32(1 + i%9999)}
}

func onAllFlags(requests Requests) func(*Site) Requests { return after(maxFlags, setFlag, requests) }

var flagCases = []Case{
	{Method: "SetFlag", Input: "1,000 flags", Reply: 1, Prepare: onAllFlags(setFlag)},
	{Method: "DeleteFlag", Input: "1,000 flags", Spends: true, Reply: 1,
		Prepare: onAllFlags(func(i int) proto.Message { return &pb.DeleteFlagRequest{Name: long(i % maxFlags)} })},
	{Method: "GetFlag", Input: "1,000 flags", Reply: 1, Prepare: onAllFlags(always(&pb.GetFlagRequest{Name: name, Subject: name}))},
	{Method: "ListFlags", Input: "1,000 flags", Reply: 500 * kib, Prepare: onAllFlags(always(&pb.ListFlagsRequest{Prefix: padding}))},
	{Method: "WatchFlags", Input: "1,000 flags", Reply: 500 * kib, Prepare: onAllFlags(always(&pb.WatchFlagsRequest{}))},
}

// scattered are the most users that a call names. They are spread over a whole bitmap, which then takes 8 MiB.
var scattered = list(1000, func(i int) int64 { return lastUser - int64(i)*(lastUser/1000) })

func setBits(i int) proto.Message {
	return &pb.SetBitsRequest{Name: long(i % maxSources), Group: name, Users: scattered, Value: true, Ttl: day}
}

func combine(operation pb.BitmapOperation, destination string) Requests {
	return always(&pb.CombineBitmapsRequest{Operation: operation, Sources: list(maxSources, long), Group: name, Destination: destination})
}

var bitmapCases = []Case{
	{Method: "SetBits", Input: "1,000 users of a new 8 MiB bitmap", Spends: true, Reply: 1, Prepare: unprepared(setBits)},
	{Method: "GetBits", Input: "1,000 users", Reply: 1000,
		Prepare: after(1, setBits, always(&pb.GetBitsRequest{Name: name, Group: name, Users: scattered}))},
	{Method: "GetBitCount", Input: "8 MiB", Reply: 1, Prepare: after(1, setBits, always(&pb.GetBitCountRequest{Name: name, Group: name}))},
	{Method: "DeleteBitmap", Input: "8 MiB", Spends: true, Reply: 1,
		Prepare: after(1, setBits, always(&pb.DeleteBitmapRequest{Name: name, Group: name}))},
	// Redis combines bitmaps word by word only as far as the shortest goes, and byte by byte from there.
	{Method: "CombineBitmaps", Input: "counts 15 of 8 MiB, and a missing one", Reply: 1,
		Prepare: after(maxSources-1, setBits, combine(pb.BitmapOperation_BITMAP_OPERATION_OR, ""))},
	{Method: "CombineBitmaps", Input: "stores from 16 of 8 MiB",
		Prepare: after(maxSources, setBits, combine(pb.BitmapOperation_BITMAP_OPERATION_AND_NOT, long(maxSources)))},
}
