EXE = tiny

$(EXE): tiny.c depth.h
	$(CC) -O1 -o $(EXE) tiny.c
