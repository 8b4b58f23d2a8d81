package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/recipes/ids"
)

type idService struct {
	tenurev1.UnimplementedIdServiceServer
	ids *ids.Manager
}

func newIDService(env Env) any {
	// Callers choose the names of pools, so there cannot be a gauge for each. One histogram still shows if any runs low.
	depth := env.Metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "tenure_short_code_pool_depth", Buckets: []float64{0, 100, 250, 500, 1000},
		Help: "Short codes that each take found in its pool.",
	})
	manager := ids.New(env.Store, env.KeyLocks, env.Log, func(codes int64) { depth.Observe(float64(codes)) })
	env.Go(manager.KeepFilled)
	return &idService{ids: manager}
}

func (s *idService) ReserveIds(ctx context.Context, req *tenurev1.ReserveIdsRequest) (*tenurev1.ReserveIdsResponse, error) {
	first, last, err := s.ids.Reserve(ctx, namespace(ctx), ids.BlockRequest{
		Name: req.GetName(), Count: int(req.GetCount()), AtLeast: req.GetAtLeast(), RequestID: req.GetRequestId(),
	})
	return &tenurev1.ReserveIdsResponse{First: first, Last: last}, err
}

func (s *idService) TakeShortCodes(ctx context.Context, req *tenurev1.TakeShortCodesRequest) (*tenurev1.TakeShortCodesResponse, error) {
	codes, err := s.ids.Take(ctx, namespace(ctx), ids.CodeRequest{
		Name: req.GetName(), Count: int(req.GetCount()), Length: int(req.GetLength()), RequestID: req.GetRequestId(),
	})
	return &tenurev1.TakeShortCodesResponse{Codes: codes}, err
}
