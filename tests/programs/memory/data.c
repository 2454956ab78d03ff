/* Static data of each kind, for naming data addresses. It is never run. */
_Alignas(64) long counters[8];
_Alignas(64) int produced = 1;
int consumed = 1;
const char digits[4096] = "0123456789";
char large[1 << 20];

int main(int argc, char **argv)
{
    return (int)counters[argc] + produced + consumed + digits[argc] + large[argv[0][0] & 1]; /* the loads */
}
