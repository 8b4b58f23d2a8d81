package service

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/internal/store"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/recipes/presence"
)

type presenceService struct {
	tenurev1.UnimplementedPresenceServiceServer
	groups *presence.Manager
}

func newPresenceService(env Env) any {
	return &presenceService{groups: presence.New(env.Store)}
}

func (s *presenceService) SendHeartbeat(ctx context.Context, req *tenurev1.SendHeartbeatRequest) (*tenurev1.SendHeartbeatResponse, error) {
	err := s.groups.Heartbeat(ctx, namespace(ctx), req.GetName(), req.GetMember(), duration(req.GetTtl()))
	return &tenurev1.SendHeartbeatResponse{}, err
}

func (s *presenceService) EndPresence(ctx context.Context, req *tenurev1.EndPresenceRequest) (*tenurev1.EndPresenceResponse, error) {
	left, err := s.groups.Leave(ctx, namespace(ctx), req.GetName(), req.GetMember(), req.GetRequestId())
	return &tenurev1.EndPresenceResponse{Left: left}, err
}

func (s *presenceService) GetPresence(ctx context.Context, req *tenurev1.GetPresenceRequest) (*tenurev1.GetPresenceResponse, error) {
	remaining, online, err := s.groups.Get(ctx, namespace(ctx), req.GetName(), req.GetMember())
	if err != nil {
		return nil, err
	}
	if !online {
		return &tenurev1.GetPresenceResponse{}, nil
	}
	return &tenurev1.GetPresenceResponse{Online: true, Remaining: durationpb.New(remaining)}, nil
}

func (s *presenceService) GetPresenceCount(ctx context.Context, req *tenurev1.GetPresenceCountRequest) (*tenurev1.GetPresenceCountResponse, error) {
	count, err := s.groups.Count(ctx, namespace(ctx), req.GetName())
	return &tenurev1.GetPresenceCountResponse{Count: int32(count)}, err
}

func (s *presenceService) ListPresence(ctx context.Context, req *tenurev1.ListPresenceRequest) (*tenurev1.ListPresenceResponse, error) {
	page := store.Page{Prefix: req.GetPrefix(), Size: int(req.GetPageSize()), Token: req.GetPageToken()}
	members, next, err := s.groups.List(ctx, namespace(ctx), req.GetName(), page)
	if err != nil {
		return nil, err
	}
	response := &tenurev1.ListPresenceResponse{NextPageToken: next}
	for _, m := range members {
		response.Members = append(response.Members, &tenurev1.OnlineMember{Member: m.Name, Remaining: durationpb.New(m.Remaining)})
	}
	return response, nil
}
