return {'ok', count()}
