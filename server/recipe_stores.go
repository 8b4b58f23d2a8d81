package server

import "google.golang.org/grpc"

func (s *Server) registerRecipes(r grpc.ServiceRegistrar) {
	for _, recipe := range recipes {
		r.RegisterService(recipe.service, recipe.handler(s, s.store))
	}
}
