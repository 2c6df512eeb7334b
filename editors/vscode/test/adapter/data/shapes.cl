#define SCALE 3

typedef enum { RED, GREEN } Colour;
typedef struct { int id; float2 at; Colour colour; } Particle;

constant int primes[4] = {2, 3, 5, 7};

int square(int x) {
    int product = x * x; // @product
    return product;
}

kernel void shapes(global float *out, global Particle *particles) { // @head
    int i = get_global_id(0); // @first
    float4 v = (float4)(3, 4, 0, i); // @vector
    int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
    global float *rest = out + 5;
    // @comment
    int sum = 0; // @sum
    for (int k = 0; k < 3; k++) // @loop
        sum += square(i + k); // @call
    particles[i] = (Particle){i, v.xy, GREEN}; // @particle
    if (i < 2) printf("item %d: %d\n", i, sum); // @print
    out[i] = sum * SCALE + primes[table[0][0]]; // @store
} // @end
