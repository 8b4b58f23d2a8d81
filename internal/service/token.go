package service

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tokens"
)

type tokenService struct {
	tenurev1.UnimplementedTokenServiceServer
	tokens *tokens.Manager
}

func newTokenService(env Env) any {
	return &tokenService{tokens: tokens.New(env.Store)}
}

func (s *tokenService) IssueToken(ctx context.Context, req *tenurev1.IssueTokenRequest) (*tenurev1.IssueTokenResponse, error) {
	token, err := s.tokens.Issue(ctx, namespace(ctx), tokens.TokenRequest{
		Purpose: req.GetPurpose(), Subject: req.GetSubject(), Payload: req.GetPayload(),
		TTL: duration(req.GetTtl()), Replace: req.GetReplace(), RequestID: req.GetRequestId(),
	})
	return &tenurev1.IssueTokenResponse{Token: token}, err
}

func (s *tokenService) ConsumeToken(ctx context.Context, req *tenurev1.ConsumeTokenRequest) (*tenurev1.ConsumeTokenResponse, error) {
	contents, err := s.tokens.Consume(ctx, namespace(ctx), req.GetPurpose(), req.GetToken(), req.GetRequestId())
	return &tenurev1.ConsumeTokenResponse{Payload: contents.Payload, Subject: contents.Subject}, err
}

func (s *tokenService) PeekToken(ctx context.Context, req *tenurev1.PeekTokenRequest) (*tenurev1.PeekTokenResponse, error) {
	contents, remaining, err := s.tokens.Peek(ctx, namespace(ctx), req.GetPurpose(), req.GetToken())
	return &tenurev1.PeekTokenResponse{Payload: contents.Payload, Subject: contents.Subject, Remaining: durationpb.New(remaining)}, err
}

func (s *tokenService) RevokeToken(ctx context.Context, req *tenurev1.RevokeTokenRequest) (*tenurev1.RevokeTokenResponse, error) {
	revoked, err := s.tokens.Revoke(ctx, namespace(ctx), req.GetPurpose(), req.GetToken(), req.GetRequestId())
	return &tenurev1.RevokeTokenResponse{Revoked: revoked}, err
}

func (s *tokenService) RevokeAllTokens(ctx context.Context, req *tenurev1.RevokeAllTokensRequest) (*tenurev1.RevokeAllTokensResponse, error) {
	revoked, err := s.tokens.RevokeAll(ctx, namespace(ctx), req.GetPurpose(), req.GetSubject(), req.GetRequestId())
	return &tenurev1.RevokeAllTokensResponse{Revoked: int32(revoked)}, err
}

func (s *tokenService) IssueCode(ctx context.Context, req *tenurev1.IssueCodeRequest) (*tenurev1.IssueCodeResponse, error) {
	code, err := s.tokens.IssueCode(ctx, namespace(ctx), tokens.CodeRequest{
		Purpose: req.GetPurpose(), Subject: req.GetSubject(), Digits: int(req.GetDigits()), MaxAttempts: int(req.GetMaxAttempts()),
		Payload: req.GetPayload(), TTL: duration(req.GetTtl()), RequestID: req.GetRequestId(),
	})
	return &tenurev1.IssueCodeResponse{Code: code}, err
}

func (s *tokenService) ConsumeCode(ctx context.Context, req *tenurev1.ConsumeCodeRequest) (*tenurev1.ConsumeCodeResponse, error) {
	payload, err := s.tokens.ConsumeCode(ctx, namespace(ctx), tokens.Guess{
		Purpose: req.GetPurpose(), Subject: req.GetSubject(), Code: req.GetCode(), RequestID: req.GetRequestId(),
	})
	return &tenurev1.ConsumeCodeResponse{Payload: payload}, err
}
