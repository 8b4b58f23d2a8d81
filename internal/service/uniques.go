package service

import (
	"context"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/recipes/uniques"
)

type uniqueService struct {
	tenurev1.UnimplementedUniqueServiceServer
	uniques *uniques.Manager
}

func newUniqueService(env Env) any {
	return &uniqueService{uniques: uniques.New(env.Store)}
}

func (s *uniqueService) AddUniques(ctx context.Context, req *tenurev1.AddUniquesRequest) (*tenurev1.AddUniquesResponse, error) {
	day, err := s.uniques.Add(ctx, namespace(ctx), uniques.AddRequest{
		Name: req.GetName(), Day: req.GetDay(), Members: req.GetMembers(), Retention: duration(req.GetRetention()),
	})
	return &tenurev1.AddUniquesResponse{Day: day}, err
}

func (s *uniqueService) GetUniqueCount(ctx context.Context, req *tenurev1.GetUniqueCountRequest) (*tenurev1.GetUniqueCountResponse, error) {
	count, err := s.uniques.Count(ctx, namespace(ctx), req.GetNames(), req.GetDays())
	return &tenurev1.GetUniqueCountResponse{Count: count}, err
}

func (s *uniqueService) DeleteUniques(ctx context.Context, req *tenurev1.DeleteUniquesRequest) (*tenurev1.DeleteUniquesResponse, error) {
	deleted, err := s.uniques.Delete(ctx, namespace(ctx), req.GetNames(), req.GetDays(), req.GetRequestId())
	return &tenurev1.DeleteUniquesResponse{Deleted: deleted}, err
}
